"""One reader for each format of label file. Each `fits` the files that bear its signature."""
