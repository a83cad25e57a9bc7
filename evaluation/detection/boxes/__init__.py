"""Score bounding boxes by mean average precision (mAP), as COCO does."""
