"""Peak memory after 500 and after 5,000 MAML steps, and of Conv4 training on all of CIFAR-100."""

import multiprocessing
import resource

from shared import data_file

import fewlabel


def sinusoids(steps):
    fewlabel.train(fewlabel.sinusoid_tasks(500, 20), "maml", backbone="mlp", steps=steps, patience=steps)


def cifar(steps):
    fewlabel.train(fewlabel.read(data_file("cifar100.parquet")), backbone="conv4", steps=steps)


def peak_megabytes(job, steps):
    job(steps)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


if __name__ == "__main__":
    for job, steps in ((sinusoids, 500), (sinusoids, 5000), (cifar, 100)):
        with multiprocessing.get_context("spawn").Pool(1) as fresh:
            print(f"{job.__name__}, {steps} steps: {fresh.apply(peak_megabytes, (job, steps)):.0f} MB")
