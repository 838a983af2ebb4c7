"""The features that each network reads, in order.

A saved policy lists its own. So a name keeps its meaning for good, and a feature that changes takes a new name.
"""

SCALES = ("narrow", "broad")  # of the kernels that measure coverage
EMPHASES = ("all", "doubtful", "rare", "misfit")  # which items count when they are covered

TASK = (
    "labels_per_class",
    "classes",
    "items_per_class",
    "clustering",
    "neighbour_distance",
    "cosine_spread",
    "testable_share",
    "kernel_accuracy",
    "kernel_lead",
)
CLASS = (
    "class_labels",
    "class_label_share",
    "class_size_share",
    "class_size",
    "coherence",
    "tightness",
    "relative_tightness",
    "labels_lead",
)
CANDIDATE = (
    *(f"{form}_{scale}_{emphasis}" for form in ("gain", "log_gain") for scale in SCALES for emphasis in EMPHASES),
    *(f"{taken}_cover_{scale}" for scale in SCALES for taken in ("label", "pending")),
    "pending",
    *("doubt", "log_doubt", "relative_doubt", "entropy", "local_doubt", "local_misfit", "misfit", "fit"),
    *("neighbours_differ", "nearest_label_differs", "nearest_label", "relative_nearest_label"),
    *("relative_density_narrow", "relative_density_broad", "log_density", "relative_typicality"),
    *("class_scarcity", "class_label_share", "class_size_share", "class_items_per_label"),
    *("labels_per_class", "classes", "items", "classes_named", "classes_unseen", "singletons", "mean_doubt"),
    "clustering",
)
BLEND = (
    *TASK,
    *("labels", "is_table", "has_forest", "embedding_share", "task_share", "noise_share"),
    *("process_accuracy", "process_lead", "process_fit", "process_slope", "labels_hardness"),
    *("agreement", "cluster_confidence", "process_confidence", "pool_imbalance", "label_imbalance"),
)

VERSION_1 = {"task": TASK, "class": CLASS, "candidate": CANDIDATE}  # which its files do not list
CURRENT = VERSION_1 | {"blend": BLEND}
