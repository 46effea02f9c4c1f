"""This package turns arrays and tables of counts into statistics. It knows nothing of files or studies."""
