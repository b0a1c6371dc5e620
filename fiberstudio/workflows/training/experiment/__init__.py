"""The comparison of networks and refiners in the thesis, from labelled images to its tables and figures."""
