"""How much can be done at once."""

import cv2

# Those that this process may use: a container's quota and the affinity mask count.
CORES = cv2.getNumberOfCPUs()
