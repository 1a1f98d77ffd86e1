"""Where other apps join the work on screenshots."""

from django.dispatch import Signal

#: Sent with `cutoff` after a clean-up, so that what was kept beside the images can go too.
cleaned = Signal()
