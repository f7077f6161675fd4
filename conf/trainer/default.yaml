max_steps: 5000
epochs: 10  # the steps are split into this many stretches, each ending with validation and a checkpoint
accelerator: auto
devices: 1
num_nodes: 1
precision: auto  # bf16-mixed where the hardware has it, otherwise 32-true
compile: auto  # on a GPU, for runs long enough to gain
progress: true
