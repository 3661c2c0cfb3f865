"""Write synthetic street scenes as COCO files, with the detections of two made-up models."""

import json
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent
NAMES = ["person", "car", "bicycle"]
random = np.random.default_rng(0)


def any_box():
    size = np.exp(random.uniform(2.7, 5.2)) * random.uniform(0.7, 1.3, 2)
    return np.r_[random.uniform(0, [640, 480] - size), size]


def record(image, category, box):
    return {"image_id": image, "category_id": int(category), "bbox": box.round(1).tolist()}


def scenes(split, count):
    images, boxes = [], []
    for image in range(1, count + 1):
        light = "night" if image % 3 == 0 else "day"
        images.append({"id": image, "file_name": f"{split}_{image}.jpg", "width": 640, "height": 480, "light": light})
        for category in random.integers(1, 4, random.integers(6)):
            crowd = int(random.random() < 0.04)
            boxes.append({"id": len(boxes) + 1, **record(image, category, any_box()), "iscrowd": crowd})
    for box in boxes:
        box["area"] = round(box["bbox"][2] * box["bbox"][3], 1)
    categories = [{"id": index, "name": name} for index, name in enumerate(NAMES, 1)]
    return {"images": images, "annotations": boxes, "categories": categories}


def detections(truth, blur):
    found = []
    for true in truth["annotations"]:
        box, night = np.array(true["bbox"]), true["image_id"] % 3 == 0
        if random.random() > blur:
            box += random.normal(0, blur * (1.4 if night else 1), 4) * np.tile(box[2:], 2)
            found.append(record(true["image_id"], true["category_id"], box) | {"score": random.beta(5, 2)})
    for image in truth["images"]:
        found.append(record(image["id"], random.integers(1, 4), any_box()) | {"score": random.beta(2, 4)})
    return [entry | {"score": round(entry["score"], 4)} for entry in found]


test = scenes("test", 60)
files = {"test": test, "train": scenes("train", 30)}
files |= {"candidate": detections(test, 0.05), "production": detections(test, 0.07)}
for name, content in files.items():
    (HERE / f"{name}.json").write_text(json.dumps(content).replace("}, {", "},\n{") + "\n")
