"""The embedded llama.cpp server behind `Model("local")`, and the weights that it serves."""
