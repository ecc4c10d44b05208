"""Train the vegetation cover and surface type networks that ship in hsgeo/model/pretrained/."""
