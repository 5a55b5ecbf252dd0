# Read by a plain `dagster dev`, which would otherwise keep its history in a temporary folder.
# These are the places that `countpipe run` and `countpipe ui` use when this folder is the home.
storage:
  sqlite:
    base_dir: countpipe-data/dagster
local_artifact_storage:
  module: dagster.core.storage.root
  class: LocalArtifactStorage
  config:
    base_dir: countpipe-data/dagster
compute_logs:
  module: dagster.core.storage.local_compute_log_manager
  class: LocalComputeLogManager
  config:
    base_dir: countpipe-data/dagster/storage
telemetry:
  enabled: false
nux:
  enabled: false
