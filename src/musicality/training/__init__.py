"""Training and fine-tuning. The only part of musicality that needs PyTorch."""
