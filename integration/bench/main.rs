//! Measures devloop beside each peer on `PATH`, in one run, on a sandbox.

#![expect(
    clippy::print_stdout,
    clippy::print_stderr,
    reason = "its job is to print"
)]

mod chart;
mod deploy;
mod dev;
mod fixtures;
mod render;
mod results;
mod scale;
#[expect(
    dead_code,
    unused_imports,
    reason = "shared with the tests, which use all of it"
)]
#[path = "../support/mod.rs"]
mod support;
mod table;
mod tools;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::Parser;

use results::Results;
use tools::Tool;

/// A tool that has taken this long in one benchmark is not run again in it.
const BUDGET: Duration = Duration::from_secs(20);

type Benchmark = fn(&mut Bench);

const BENCHMARKS: [(&str, Benchmark); 6] = [
    ("deploy", deploy::run),
    ("dev", dev::run),
    ("kustomize", render::kustomize),
    ("modules", render::modules),
    ("scale", scale::objects),
    ("edits", scale::edits),
];

#[derive(Parser)]
struct Options {
    /// The benchmarks to run; all, if none is named
    #[arg(value_parser = BENCHMARKS.map(|(name, _)| name))]
    names: Vec<String>,
    /// How often to repeat each measurement
    #[arg(long, default_value_t = 5)]
    runs: usize,
    /// Round-trip times to the API server, in milliseconds
    #[arg(long, value_delimiter = ',', default_value = "0,50")]
    round_trips: Vec<u64>,
    /// Only these tools
    #[arg(long, value_delimiter = ',')]
    tools: Vec<Tool>,
    /// Write the table and chart into docs/
    #[arg(long)]
    publish: bool,
    /// Passed by `cargo bench`
    #[arg(long = "bench", hide = true)]
    _bench: bool,
}

struct Bench {
    options: Options,
    results: Results,
    failures: usize,
}

impl Bench {
    /// Runs `measure` for each of the tools that is installed. One that fails leaves a gap.
    fn each(&mut self, tools: &[Tool], measure: impl Fn(&mut Self, Tool)) {
        for &tool in tools {
            let chosen = &self.options.tools;
            if tool.is_installed() && (chosen.is_empty() || chosen.contains(&tool)) {
                let outcome = catch_unwind(AssertUnwindSafe(|| measure(self, tool)));
                self.failures += usize::from(outcome.is_err());
            }
        }
    }

    /// The same, at each round-trip time.
    fn each_round_trip(&mut self, tools: &[Tool], measure: impl Fn(&mut Self, Tool, u64)) {
        for round_trip in self.options.round_trips.clone() {
            self.each(tools, |bench, tool| measure(bench, tool, round_trip));
        }
    }

    /// Counts off the repeats, stopping early for a slow tool.
    fn repeats(&self) -> impl Iterator<Item = usize> + use<> {
        let started = Instant::now();
        (0..self.options.runs).take_while(move |run| *run == 0 || started.elapsed() < BUDGET)
    }
}

fn main() -> ExitCode {
    let mut bench = Bench {
        options: Options::parse(),
        results: Results::default(),
        failures: 0,
    };
    for (name, benchmark) in BENCHMARKS {
        let names = &bench.options.names;
        if names.is_empty() || names.iter().any(|chosen| chosen == name) {
            benchmark(&mut bench);
        }
    }
    let table = format!("{}\n{}", table::markdown(&bench.results), tools::setting());
    println!("\n{table}");
    if bench.options.publish {
        publish(&table, &chart::svg(&bench.results));
    }
    if bench.failures > 0 {
        eprintln!("{} measurements failed; see above", bench.failures);
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn publish(table: &str, chart: &str) {
    const START: &str = "<!-- results -->\n";
    const END: &str = "<!-- end of results -->";
    let docs = support::repository().join("docs");
    let page = fs_err::read_to_string(docs.join("benchmarks.md")).unwrap();
    let (before, rest) = page.split_once(START).unwrap();
    let (_, after) = rest.split_once(END).unwrap();
    let picture = "![Each tool's time, by measure](benchmarks.svg)";
    let page = format!("{before}{START}{picture}\n\n{table}\n{END}{after}");
    fs_err::write(docs.join("benchmarks.md"), page).unwrap();
    fs_err::write(docs.join("benchmarks.svg"), chart).unwrap();
}
