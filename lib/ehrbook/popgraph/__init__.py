"""Population graphs: patients linked to their most similar peers, and a Graphormer.

The method is that of Pellegrini, Kazi and Navab (2022), arXiv:2203.12616.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
