"""The public functions. This layer opens every path, so that the ones below take only values."""
