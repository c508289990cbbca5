"""Written by fairtrial.compare. The object is in the .pickle file of this name, which is its digest."""

from fairtrial.cache.pickling import unpack


def _needs(name):
    """Never called. It puts the versions of these libraries into the key."""
    import copyreg
    import numpy
    import sklearn.compose._column_transformer
    import sklearn.linear_model._logistic
    import sklearn.pipeline
    import sklearn.preprocessing._data
    import sklearn.preprocessing._encoders


model = unpack(__file__, {'transform_output': 'default', 'enable_metadata_routing': False})
