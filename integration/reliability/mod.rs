//! What happens when things go wrong: faults, kills, limits and scale.

mod proxy;
mod sandbox;
