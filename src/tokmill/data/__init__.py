"""From a corpus to training batches: documents, shards and objectives."""
