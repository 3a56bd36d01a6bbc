"""The networks that the papers and the field compare with. Each gives an embedding of its `width`."""
