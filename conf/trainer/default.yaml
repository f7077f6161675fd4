max_steps: 5000
epochs: 10  # the steps are split into this many stretches, each ending with validation and a checkpoint
refit_steps: 0  # further steps of a network, on the validation part too, once that has been scored
minutes: null  # a network's whole run ends within this time, with fewer steps if need be
end_early: false  # end a network's schedule once it has stopped learning
accelerator: auto
devices: 1
num_nodes: 1
precision: auto  # bf16-mixed where the hardware has it, otherwise 32-true
compile: auto  # on a GPU, for runs long enough to gain
progress: true
