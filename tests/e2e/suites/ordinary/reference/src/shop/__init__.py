from .model import Basket, Colour, Money

__version__ = "1.0"
__all__ = ["LIMIT", "Basket", "Colour", "Money"]
LIMIT = 10
