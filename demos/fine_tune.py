"""Fine-tune with plain timm and torch: python demos/fine_tune.py FOLDER [EPOCHS]

FOLDER holds one subfolder of photographs for each class. A fifth of them is kept for validation.
"""

import sys

import timm
import torch
from timm.data import ImageDataset, create_transform, resolve_model_data_config
from torch.utils.data import DataLoader, Subset

import visionop  # noqa: F401  The import registers the models.

folder, epochs = sys.argv[1], int(sys.argv[2]) if len(sys.argv) > 2 else 3
device = torch.accelerator.current_accelerator(check_available=True) or "cpu"
torch.manual_seed(0)

classes = ImageDataset(folder).reader.class_to_idx
model = timm.create_model("afno_atto", pretrained=True, num_classes=len(classes)).to(device)
config = resolve_model_data_config(model) | {"input_size": (3, 160, 160)}
augmented, plain = (
    ImageDataset(folder, transform=create_transform(**config, is_training=is_training))
    for is_training in (True, False)
)
order = torch.randperm(len(plain)).tolist()
held = max(1, len(order) // 5)
training = DataLoader(Subset(augmented, order[held:]), batch_size=16, shuffle=True)
validation = DataLoader(Subset(plain, order[:held]), batch_size=16)

optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.05)
schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 2e-4, total_steps=epochs * len(training))
for epoch in range(1, epochs + 1):
    model.train()
    for images, labels in training:
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(images.to(device)), labels.to(device)).backward()
        optimizer.step()
        schedule.step()
    model.eval()
    with torch.no_grad():
        right = sum(int((model(x.to(device)).argmax(1).cpu() == labels).sum()) for x, labels in validation)
    print(f"epoch {epoch}: {right / held:.1%} of {held} held-out images")
