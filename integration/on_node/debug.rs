//! Real debuggers, through a forwarded port, in pods with the fewest rights.

use crate::debug::attach;
use crate::observe::world::with_real_node;

#[test]
#[ignore = "needs the real node"]
fn delve_stops_at_a_breakpoint() {
    attach::to_go(with_real_node());
}

#[test]
#[ignore = "needs the real node"]
fn debugpy_stops_at_a_breakpoint() {
    attach::to_python(with_real_node());
}

#[test]
#[ignore = "needs the real node"]
fn jdb_stops_at_a_breakpoint() {
    attach::to_java(with_real_node());
}
