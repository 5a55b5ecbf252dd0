"""The assets. They import torch and MLflow late, so that loading the definitions stays quick."""
