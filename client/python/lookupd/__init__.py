"""Looks keys up in the tables of a lookupd daemon, in this process if the daemon is on this host.

    skus = lookupd.Client().table("eshop_sku")
    skus["0002"]                              # 'Red Herring'
    sales["item"] = skus.lookup(sales["sku"])  # a pandas, Polars or Arrow column
"""
from lookupd._native import RELEASE
from lookupd.client import Client
from lookupd.errors import (BadAnswer, BadRequest, Denied, Error, NoTable, TimedOut, TooLarge,
                            Unavailable, Unreachable, VersionGone)
from lookupd.table import Table

__version__ = RELEASE
__all__ = ["BadAnswer", "BadRequest", "Client", "Denied", "Error", "NoTable", "Table", "TimedOut",
           "TooLarge", "Unavailable", "Unreachable", "VersionGone"]
