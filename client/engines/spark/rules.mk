# The Spark module stands on the Python package.
include client/python/rules.mk
