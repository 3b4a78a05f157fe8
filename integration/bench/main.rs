//! Measures devloop beside each peer on `PATH`, in one run, on a sandbox.

#![expect(
    clippy::print_stdout,
    clippy::print_stderr,
    reason = "its job is to print"
)]

mod builds;
mod busy;
mod chart;
mod control;
mod crowded;
mod deploy;
mod dev;
mod fixtures;
mod images;
mod inner_loop;
mod live;
#[path = "../node/mod.rs"]
mod node;
mod releases;
mod render;
mod results;
mod scale;
mod startup;
#[expect(
    dead_code,
    unused_imports,
    reason = "shared with the tests, which use all of it"
)]
#[path = "../support/mod.rs"]
mod support;
mod table;
mod targets;
mod tools;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use clap::Parser;

use results::Results;
use table::Table;
use tools::Tool;

type Group = fn(&mut Bench);

/// Those that need no cluster come first, while no control plane takes its share of the cores.
const GROUPS: [(&str, Group); 15] = [
    ("kustomize", render::kustomize),
    ("build", builds::cached),
    ("loop", inner_loop::run),
    ("scale", scale::objects),
    ("crowded", crowded::run),
    ("modules", render::modules),
    ("idle", builds::idle),
    ("edits", scale::edits),
    ("deploy", deploy::run),
    ("dev", dev::run),
    ("control", control::run),
    ("busy", busy::run),
    ("startup", startup::run),
    ("helm", releases::run),
    ("live", live::run),
];

#[derive(Parser)]
#[command(bin_name = "integration/bench/run")]
struct Options {
    /// The groups to run; all, if none is named
    #[arg(value_parser = GROUPS.map(|(name, _)| name))]
    groups: Vec<String>,
    /// How often to repeat each measurement
    #[arg(long, default_value_t = 5)]
    runs: usize,
    /// Stop repeating a measurement once it has taken this many seconds
    #[arg(long, default_value_t = 10)]
    budget: u64,
    /// Round-trip times to the API server, in milliseconds
    #[arg(long, value_delimiter = ',', default_value = "0,50")]
    round_trips: Vec<u64>,
    /// Only these tools
    #[arg(long, value_delimiter = ',')]
    tools: Vec<Tool>,
    /// Measure this devloop in place of the one just built
    #[arg(long, value_name = "FILE", default_value = support::DEVLOOP.as_str(), hide_default_value = true)]
    binary: PathBuf,
    /// A twentieth of each size, to check that the benchmark works
    #[arg(long, conflicts_with = "publish")]
    small: bool,
    /// Put the results into docs/benchmarks.md and its chart, in place of the same measures
    #[arg(long)]
    publish: bool,
    /// Passed by `cargo bench`
    #[arg(long = "bench", hide = true)]
    is_bench: bool,
}

static OPTIONS: LazyLock<Options> = LazyLock::new(Options::parse);

fn sized(full: usize) -> usize {
    if OPTIONS.small {
        full.div_ceil(20)
    } else {
        full
    }
}

/// Counts off the repeats, stopping early for a slow tool.
fn repeats() -> impl Iterator<Item = usize> {
    let (started, budget) = (Instant::now(), Duration::from_secs(OPTIONS.budget));
    (0..OPTIONS.runs).take_while(move |run| *run == 0 || started.elapsed() < budget)
}

#[derive(Default)]
struct Bench {
    results: Results,
    failures: usize,
}

impl Bench {
    /// Runs `measure` for each of the tools that is installed. One that fails leaves a gap.
    fn each(&mut self, tools: &[Tool], measure: impl Fn(&mut Results, Tool)) {
        for &tool in tools {
            if tool.is_installed() && (OPTIONS.tools.is_empty() || OPTIONS.tools.contains(&tool)) {
                let outcome = catch_unwind(AssertUnwindSafe(|| measure(&mut self.results, tool)));
                self.failures += usize::from(outcome.is_err());
            }
        }
    }
}

fn main() -> ExitCode {
    // `cargo test --all-targets` runs this too.
    if !OPTIONS.is_bench {
        return ExitCode::SUCCESS;
    }
    let mut bench = Bench::default();
    for (name, group) in GROUPS {
        if OPTIONS.groups.is_empty() || OPTIONS.groups.iter().any(|chosen| chosen == name) {
            let started = Instant::now();
            let outcome = catch_unwind(AssertUnwindSafe(|| group(&mut bench)));
            bench.failures += usize::from(outcome.is_err());
            eprintln!("Group `{name}` took {:.0?}\n", started.elapsed());
        }
    }
    let (table, setting) = (Table::of(&bench.results), tools::setting());
    println!(
        "{table}\n{setting}\n\n{}",
        targets::verdicts(&bench.results)
    );
    if OPTIONS.publish {
        publish(table, &setting);
    }
    if bench.failures > 0 {
        eprintln!("{} measurements failed; see above", bench.failures);
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn publish(fresh: Table, setting: &str) {
    const START: &str = "<!-- results -->\n";
    const END: &str = "<!-- end of results -->";
    let docs = support::repository().join("docs");
    let page = fs_err::read_to_string(docs.join("benchmarks.md")).unwrap();
    let (before, rest) = page.split_once(START).unwrap();
    let (old, after) = rest.split_once(END).unwrap();
    let table = Table::parse(old).updated_with(fresh);
    let picture = "![Each tool's time, by measure](benchmarks.svg)";
    let page = format!("{before}{START}{picture}\n\n{table}\n{setting}\n{END}{after}");
    fs_err::write(docs.join("benchmarks.md"), page).unwrap();
    fs_err::write(docs.join("benchmarks.svg"), chart::svg(&table)).unwrap();
}
