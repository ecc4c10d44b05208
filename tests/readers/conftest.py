import shutil

import pytest

import hsgeo
from tests.support.level1_products import write_striped_product


@pytest.fixture(scope="session")
def product(tmp_path_factory):
    """The directory of a small simulated GF-5B Level-1 product. Read only."""
    return write_striped_product(tmp_path_factory.mktemp("level1") / "product")


@pytest.fixture(scope="session")
def ingested_scene(product):
    """The result of `hsgeo.ingest` for `product`."""
    return hsgeo.ingest(product, output=product.with_name("scene.tif"))


@pytest.fixture
def product_copy(product, tmp_path):
    """A writable copy of `product`."""
    return shutil.copytree(product, tmp_path / "copy")
