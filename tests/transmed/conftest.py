import pytest

import ehrbook as eb


@pytest.fixture(scope="session")
def encoder(toy, toy_split):
    return eb.pretrain_encoder(
        toy, held_out=toy_split.held_out, epochs=8, batch_size=32
    )
