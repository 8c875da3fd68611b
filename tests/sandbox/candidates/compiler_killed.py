"""Its compiler ends as one does when the machine runs out of memory."""

from native import elementwise

elementwise("v", extra_cflags=["-wrapper", "sh,-c,'kill -9 $$'"])
