"""The places in other libraries at which patch() takes over, in one file for each library."""

from . import basicsr, dcnv4, detectron2, internimage, mmcv, torchvision, transformers

INSTALLERS = {
    "torchvision": torchvision.install,
    "transformers": transformers.install,
    "mmcv": mmcv.install,
    "internimage": internimage.install,
    "dcnv4": dcnv4.install,
    "detectron2": detectron2.install,
    "basicsr": basicsr.install,
}
