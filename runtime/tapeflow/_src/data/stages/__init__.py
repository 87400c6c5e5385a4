"""What runs when a dataset is read. Stages are made and run eagerly, on flat lists of tensors."""
