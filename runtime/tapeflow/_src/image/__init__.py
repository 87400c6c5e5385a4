"""Images: resampling, colours, boxes and codecs. Only boxes and codecs need host primitives."""
