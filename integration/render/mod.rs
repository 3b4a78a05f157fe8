//! `render`, Helm, host hooks, `diff` and `explain`.

mod chart_inputs;
mod charts;
mod diff;
mod diff_base;
mod explain;
mod fixtures;
mod handover;
mod hooks;
mod load;
mod release_life;
mod releases;
mod saved_files;
mod substitute;
