kind: wandb
mode: offline  # online sends the run to your W&B account
project: earmark
entity: null
