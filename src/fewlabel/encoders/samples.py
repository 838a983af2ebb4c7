"""Fixed items of many sorts, on which a model is measured in the same way whatever the pool.

They give a text model's centre, so a change to them needs a new version of `Source`.
"""

import numpy as np

TEXTS = """\
My card was declined at the shop, although there is money in the account.
How do I change the address on my order?
The parcel arrived two weeks late and the box was crushed.
Great value, and the battery lasts all week!
I would not stay at this hotel again.
A slow, tender film that never quite finds its ending.
Who was the first person to reach the South Pole?
What does a barometer measure?
Shares fell by three per cent after the company cut its forecast.
The council voted on Tuesday to close the bridge for repairs.
She scored twice in the second half to win the cup.
can't believe it's monday again lol
so happy right now, best day ever
I feel tired and a little afraid of what comes next.
You have won a prize! Reply YES to claim it now.
Please find the minutes of yesterday's meeting attached.
The app crashes whenever I upload a photo.
Error 504: the gateway timed out while waiting for the server.
Set an alarm for six thirty tomorrow.
Book a table for four near the station.
The patient reports chest pain and shortness of breath since the morning.
We propose a method that reduces the variance of the estimator.
The tenant shall give thirty days' written notice before leaving.
Stir the onions over a low heat until they are soft.
Stainless steel water bottle, 750 ml, blue
Senior accountant wanted, with five years of experience.
Heavy rain is expected in the north, clearing by evening.
The river rises in the mountains and flows east to the sea.
He opened the door quietly and listened, but the house was empty.
Thanks, that solved it.
Why was I charged twice this month? I want a refund.
The teacher explains things clearly, but sets too much homework.
The engine makes a knocking noise when it is cold.
This policy is unfair, and the minister should resign.
Their second album is louder and less interesting than the first.
Is it safe to give my dog cheese?
no
Invoice 20417 is overdue. Payment was expected by 3 March.
I forgot my password and the reset link does not work.
The empire reached its greatest extent in the second century, and then slowly lost its provinces.\
""".splitlines()


def images() -> list[np.ndarray]:
    """Eight drawings of polygons. Their flat colours are harder on 8-bit arithmetic than photos are."""
    from PIL import Image, ImageDraw

    rng, drawings = np.random.default_rng(0), []
    for count in (1, 2, 3, 5, 8, 13, 21, 34):
        drawing = Image.fromarray(rng.integers(0, 256, (3, 3, 3), np.uint8)).resize((128, 128))
        for _ in range(count):
            x, y, radius, sides, *colour = rng.integers(
                [0, 0, 8, 3, 0, 0, 0], [128, 128, 40, 12, 256, 256, 256]
            ).tolist()
            ImageDraw.Draw(drawing).regular_polygon((x, y, radius), sides, fill=tuple(colour))
        drawings.append(np.asarray(drawing))
    return drawings
