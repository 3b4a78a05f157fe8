//! Checks what building, pushing and loading the project's images takes.

use futures::FutureExt;
use futures::future::{OptionFuture, join_all};
use indexmap::{IndexMap, IndexSet};

use super::machine::{Findings, TimeLimit};
use super::{Args, programs};
use crate::build::{self, Builder, Engine, GET_BUILDX, Needs};
use crate::cluster::Cluster;
use crate::commands::flags::cluster::ClusterFlags;
use crate::commands::flags::images::artifacts;
use crate::config::{Mode, Project};
use crate::error::{Code, Error, Result};
use crate::event::{Check, Reporter};
use crate::image::Reference;

const IMAGES_NAMED: usize = 3;

/// `cluster` is awaited only if it is local, since it may then have a registry of its own.
pub async fn check(
    args: &Args,
    project: Option<&Project>,
    flags: &ClusterFlags,
    is_context_allowed: bool,
    cluster: impl Future<Output = Option<Cluster>>,
) -> Findings {
    let limit = args.limit();
    let only = |checks| Findings {
        checks,
        inputs: Vec::new(),
    };
    let Some(project) = project else {
        let needs = Needs {
            engine: true,
            buildkit: true,
            ..Needs::default()
        };
        let checks = docker(&Engine::default(), &needs, limit).await;
        return only(checks.into_iter().map(Check::at_most_a_warning).collect());
    };
    if artifacts(project).next().is_none() {
        return Findings::default();
    }
    let (builder, is_push_known) = match builder(args, project, flags, cluster).await {
        Ok(found) => found,
        Err(error) => return only(vec![Check::failed("config", &error)]),
    };
    let needs = builder.needs().await;
    let registries = async {
        if needs.pushes.is_empty() {
            vec![Check::ok(
                "registry",
                "none is needed, since no image is pushed",
            )]
        } else if !is_context_allowed || !is_push_known {
            vec![Check::skipped(
                "registry",
                "the cluster decides whether images are pushed",
            )]
        } else {
            registries(&builder, &needs.pushes, limit).await
        }
    };
    let sources = limit.on("they were not listed", builder.sources().map(Ok));
    let (mut checks, registries, sources) =
        tokio::join!(docker(builder.engine(), &needs, limit), registries, sources);
    for program in &needs.programs {
        checks.push(match program {
            Ok(program) => {
                let found = program
                    .find()
                    .map(|file| format!("{} is installed", file.display()));
                programs::checked("programs", &program.name().to_string_lossy(), found)
            }
            Err(error) => Check::failed("programs", error),
        });
    }
    let sources = sources.unwrap_or_else(|late| build::Sources {
        warnings: vec![late],
        ..Default::default()
    });
    checks.extend(sources.errors.iter().map(|it| Check::failed("sources", it)));
    checks.extend(
        sources
            .warnings
            .iter()
            .map(|it| Check::warning("sources", it)),
    );
    checks.extend(registries);
    Findings {
        checks,
        inputs: sources.inputs,
    }
}

/// Also says whether anything has decided that images are pushed, other than a lack of contexts.
async fn builder(
    args: &Args,
    project: &Project,
    flags: &ClusterFlags,
    cluster: impl Future<Output = Option<Cluster>>,
) -> Result<(Builder, bool)> {
    let options = args
        .build
        .options(Mode::Run, project, &args.project, flags)?;
    let mut builds = project.modules.iter().flat_map(|it| &it.config.build.local);
    let is_push_known = flags.target(None).is_ok()
        || options.push.is_some()
        || !options.repo.repo.is_empty()
        || builds.any(|local| local.push == Some(true));
    let is_local = options.local_cluster.is_some();
    let silent = Reporter::default();
    let builder = match OptionFuture::from(is_local.then_some(cluster))
        .await
        .flatten()
    {
        Some(cluster) => {
            let asked = (args.build).builder(
                Mode::Run,
                project,
                &args.project,
                flags,
                Some(&cluster),
                &silent,
            );
            args.limit()
                .on("the cluster did not describe its nodes", asked)
                .await?
        }
        None => Builder::new(project, options, &silent)?,
    };
    Ok((builder, is_push_known))
}

async fn docker(engine: &Engine, needs: &Needs, limit: TimeLimit) -> Vec<Check> {
    let of_engine = async {
        let version = match limit
            .on("the engine did not answer", engine.version())
            .await
        {
            Err(late) if late.code() == Code::Timeout => Err(late.hint(engine.how_to_start())),
            other => other,
        };
        programs::checked(
            "docker",
            "docker",
            version.map(|it| format!("the engine answers, version {it}")),
        )
    };
    let builder = needs.buildx_builder.as_deref();
    let of_buildx = async {
        let missing = |message| Error::of(Code::ProgramMissing, message).hint(get_buildx());
        match (
            limit
                .on("it did not answer", engine.buildx_version(builder))
                .await,
            builder,
        ) {
            (Ok(Some(version)), None) => Check::ok("buildx", format!("version {version}")),
            (Ok(Some(version)), Some(name)) => Check::ok(
                "buildx",
                format!("version {version}, with the builder {name}"),
            ),
            (Ok(None), None) => Check::warning(
                "buildx",
                &missing("it is not installed, so builds may not use BuildKit"),
            ),
            (Ok(None), Some(_)) => Check::failed(
                "buildx",
                &missing("it is not installed, and a builder is named"),
            ),
            (Err(error), _) => Check::failed("buildx", &error.hint(get_buildx())),
        }
    };
    let (of_engine, of_buildx) = tokio::join!(
        OptionFuture::from(needs.engine.then_some(of_engine)),
        OptionFuture::from((needs.buildkit || builder.is_some()).then_some(of_buildx))
    );
    of_engine.into_iter().chain(of_buildx).collect()
}

fn get_buildx() -> String {
    match std::env::consts::OS {
        "linux" => format!("{GET_BUILDX}, as with `sudo apt-get install docker-buildx`"),
        "macos" => format!("{GET_BUILDX}, as with `brew install docker-buildx`"),
        _ => GET_BUILDX.to_owned(),
    }
}

/// One check for all the images with the same outcome.
async fn registries(
    builder: &Builder,
    pushes: &[Result<Reference>],
    limit: TimeLimit,
) -> Vec<Check> {
    let each = pushes.iter().map(async |image| {
        let image = match image {
            Ok(image) => image,
            Err(error) => return (Check::failed("registry", error), None),
        };
        let host = build::registry_of(image);
        let late = format!("{host} did not answer");
        let check = match limit.on(&late, builder.check_push(image)).await {
            Ok(None) => Check::ok("registry", format!("you may push to {host}")),
            Ok(Some(doubt)) => Check::warning("registry", &doubt),
            Err(error) => Check::failed("registry", &error.hint(build::unreachable_hint(host))),
        };
        (check, Some(&*image.name))
    });
    let mut by_outcome = IndexMap::<_, IndexSet<_>>::new();
    for (check, name) in join_all(each).await {
        by_outcome.entry(check).or_default().extend(name);
    }
    let named = |(mut check, names): (Check, IndexSet<&str>)| {
        let first = Vec::from_iter(names.iter().copied().take(IMAGES_NAMED)).join(", ");
        check.message += &match names.len() {
            0 => String::new(),
            1..=IMAGES_NAMED => format!(" ({first})"),
            all => format!(" ({first} and {} more)", all - IMAGES_NAMED),
        };
        check
    };
    by_outcome.into_iter().map(named).collect()
}
