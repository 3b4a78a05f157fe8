//! `devloop logs`.

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::future::try_join_all;
use jiff::Timestamp;
use tokio::sync::mpsc;

use super::offline::SourceFlags;
use super::promptly;
use crate::api::Client;
use crate::commands::flags::output::Format;
use crate::error::{Error, Result};
use crate::event::{LogSource, Reporter};
use crate::observe::LogOptions;
use crate::report::view::{LogLine, LogPage};
use crate::report::{self, table};

#[derive(clap::Args)]
#[command(mut_arg("filename", |flag| flag.short(None)))]
pub struct Args {
    /// The services, as `devloop status` names them [default: all]
    #[arg(value_name = "SERVICE")]
    services: Vec<String>,
    /// Go on printing new lines
    #[arg(short, long)]
    follow: bool,
    /// Only the lines of this last stretch of time, such as 90s or 5m
    #[arg(long, value_name = "TIME", value_parser = super::duration)]
    since: Option<Duration>,
    #[arg(from_global)]
    events: Format,
    #[arg(from_global)]
    timestamps: bool,
    #[command(flatten)]
    source: SourceFlags,
}

pub async fn run(args: Args, reporter: &Reporter) -> Result<()> {
    report::reserve_stdout();
    let style = table::LogStyle {
        is_json: matches!(args.events, Format::Json),
        has_times: args.timestamps,
    };
    match args.source.find_dev().await? {
        Some(dev) => from_dev(&dev, &args, style, reporter).await,
        None => from_cluster(args, style, reporter).await,
    }
}

async fn from_dev(
    dev: &Client,
    args: &Args,
    style: table::LogStyle,
    reporter: &Reporter,
) -> Result<()> {
    if !dev.record().has_container_logs {
        let warning = Error::new(
            "`dev` runs with --tail=false, so it has only the output of builds and hooks",
        );
        reporter.warn(warning.hint("`kubectl logs` has that of the containers"));
    }
    let start = Timestamp::now();
    let mut query = vec![("services", args.services.join(","))];
    let since = args.since.and_then(|span| start.checked_sub(span).ok());
    query.extend(since.map(|time| ("since", time.to_string())));
    let print = |page: &LogPage| {
        if page.skipped && since.is_none() {
            reporter.notice("Some lines are no longer kept.");
        }
        report::data(&String::from_iter(
            page.lines.iter().map(|line| style.text(line)),
        ))
    };
    if args.follow {
        query.push(("follow", true.to_string()));
        let mut pages = promptly(dev, dev.follow("logs", &query)).await?;
        while let Some(page) = pages.next().await {
            print(&page?)?;
        }
        return Ok(());
    }
    let mut after = 0;
    loop {
        let query = [&query[..], &[("after", after.to_string())]].concat();
        let page: LogPage = promptly(dev, dev.get("logs", &query)).await?;
        print(&page)?;
        // A container may print faster than this does.
        if !page.more || page.lines.last().is_none_or(|line| line.time > start) {
            return Ok(());
        }
        after = page.next;
    }
}

async fn from_cluster(args: Args, style: table::LogStyle, reporter: &Reporter) -> Result<()> {
    let deployed = args.source.read_cluster(reporter).await?;
    if deployed.is_empty() {
        return Err(Error::new(
            "no `devloop dev` is running, and nothing of this project is deployed",
        ));
    }
    let facts = &deployed.facts;
    let selection = facts.with_status(|status| status.select(&args.services))?;
    let (failed, mut failures) = mpsc::channel(1);
    let services = selection.clone();
    let show = Arc::new(move |time, source: LogSource, text: String| {
        let LogSource::Container {
            pod,
            container,
            workload,
            ..
        } = source
        else {
            return;
        };
        let mut all = services.services.iter();
        let service = all.find(|it| it.parts.ids().any(|id| Some(id) == workload.as_deref()));
        let line = LogLine {
            cursor: 0,
            time,
            kind: "container".into(),
            service: service.map(|it| it.name.clone()).unwrap_or_default(),
            source: format!("{pod}/{container}"),
            text: console::strip_ansi_codes(&text).into(),
        };
        if let Err(error) = report::data(&style.text(&line)) {
            let _ = failed.try_send(error);
        }
    });
    let reads = deployed.contexts.iter().map(|(cluster, deployment)| {
        let show = show.clone();
        let options = LogOptions {
            history: args.since,
            follows: args.follow,
            show: Box::new(move |time, source, text| show(time, source, text)),
        };
        deployment.read_logs(cluster, &selection, options, reporter)
    });
    tokio::select! {
        biased;
        Some(error) = failures.recv() => Err(error),
        read = try_join_all(reads) => read.map(drop),
    }
}
