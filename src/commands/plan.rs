//! `devloop plan`: the order of a deploy, and what would fail on an empty cluster.

use std::collections::BTreeSet;

use super::flags::cluster::ClusterFlags;
use super::flags::project::ProjectFlags;
use super::flags::render::RenderFlags;
use crate::config::Mode;
use crate::config::model::ApplyMode;
use crate::config::{self, Project};
use crate::deploy::{Options, Settings};
use crate::error::{Error, Result};
use crate::event::{Event, Reporter};
use crate::helm;
use crate::image::Images;
use crate::manifest::Object;
use crate::plan::{self, LiveState, ModuleInput, Outlined, Position, Problem, Scopes};
use crate::render::{self, Rendered, Renderer};
use crate::report;
use crate::text::printable;

#[derive(clap::Args)]
pub struct Args {
    /// The order in which objects are sent [default: deploy.applyMode, or batch]
    #[arg(long, value_name = "MODE")]
    apply_mode: Option<ApplyMode>,
    #[command(flatten)]
    project: ProjectFlags,
    #[command(flatten)]
    cluster: ClusterFlags,
    #[command(flatten)]
    render: RenderFlags,
}

pub async fn run(args: Args, reporter: &Reporter) -> Result<()> {
    report::reserve_stdout();
    let project = args
        .project
        .load(Mode::Run, &args.cluster, reporter)
        .await?;
    project.check_support(&[config::Stage::Render, config::Stage::Deploy], reporter)?;
    let options = options(&args, &project);
    let settings = Settings::of(&project, &options)?;
    let renderer = |template_releases| {
        Renderer::new(render::Options {
            offline: true,
            template_releases,
            ..args.render.options(&args.cluster)
        })
    };
    let images = Images::default();
    let rendered = renderer(false).render(&project, &images, reporter).await?;
    let releases: Vec<_> = rendered
        .modules
        .iter()
        .flat_map(|module| &module.releases)
        .collect();
    // A chart's objects provide and need things like any others.
    let mut chart_renderer = renderer(true);
    let with_charts = if releases.is_empty() {
        None
    } else {
        Some(chart_renderer.render(&project, &images, reporter).await?)
    };
    let everything = with_charts.as_ref().unwrap_or(&rendered);
    let scopes = Scopes::of(everything.objects().map(|object| &**object));
    let objects_of = |release: &helm::Release| {
        let id = release.id(&options.namespace);
        let own = (everything.objects()).filter(|it| chart_renderer.entry_of(it) == release.at);
        let own = own.map(|it| scopes.placed(it, &id.namespace)).collect();
        (id, own)
    };

    let declared = placed(&rendered, &settings, &scopes);
    let (mut inputs, mut modules) = (Vec::new(), Vec::new());
    for (index, module) in project.modules.iter().enumerate() {
        let (config, mode) = (&module.config.deploy, settings[index].mode);
        let releases = &rendered.modules[index].releases;
        inputs.push(ModuleInput {
            config,
            mode,
            releases: helm::steps(releases, &options.namespace, mode == ApplyMode::Sequential),
            objects: (declared[index].iter())
                .map(|it| (it, LiveState::Absent))
                .collect(),
        });
        modules.push(Outlined {
            title: (project.modules.len() > 1).then(|| module.label()),
            checks_rollouts: config.status_check != Some(false),
            release_objects: releases.iter().map(objects_of).collect(),
        });
    }
    let plan = plan::plan(&inputs, true);
    let text = plan::outline(&plan, &inputs, &modules);
    let object = |position: Position| &declared[position.module][position.item];
    let mut problems = Vec::new();
    let mut named = BTreeSet::new();
    for (position, problem) in &plan.problems {
        if let Problem::DeclaredBefore(needed) = problem
            && named.insert(*needed)
        {
            problems.push(plan::declared_too_early(object(*position), object(*needed)));
        }
    }
    let objects = placed(everything, &settings, &scopes);
    let text = text + &plan::ownership::outline_kept(objects.iter().flatten());
    report::data(&printable(&text))?;

    let created: Vec<_> = releases
        .iter()
        .filter(|release| release.creates_namespace())
        .map(|release| release.id(&options.namespace))
        .collect();
    let of_context = (!options.namespace_is_chosen).then_some(&*options.namespace);
    let namespaces: Vec<_> = created
        .iter()
        .map(|id| &*id.namespace)
        .chain(of_context)
        .collect();
    problems.extend(plan::missing_dependencies(
        &objects.iter().flatten().collect::<Vec<_>>(),
        &namespaces,
    ));
    let count = problems.len();
    problems
        .into_iter()
        .for_each(|problem| reporter.send(Event::Warning(problem)));
    match count {
        0 => Ok(()),
        1 => Err(Error::new("1 thing would fail on an empty cluster")),
        _ => Err(Error::new(format!(
            "{count} things would fail on an empty cluster"
        ))),
    }
}

/// The kubeconfig, if there is one, gives only the namespace.
fn options(args: &Args, project: &Project) -> Options {
    let target = args
        .cluster
        .target(project.kube_context().map(|name| name.as_str()))
        .ok();
    let (context, of_context) = target.map_or_else(
        || (String::new(), "default".into()),
        |target| (target.context, target.namespace),
    );
    let chosen = args
        .cluster
        .namespace
        .clone()
        .filter(|name| !name.is_empty());
    Options {
        context,
        namespace_is_chosen: chosen.is_some(),
        namespace: chosen.unwrap_or(of_context),
        mode: args.apply_mode,
        ..Options::default()
    }
}

fn placed(rendered: &Rendered, settings: &[Settings], scopes: &Scopes) -> Vec<Vec<Object>> {
    let modules = rendered.modules.iter().zip(settings);
    modules
        .map(|(module, settings)| {
            module
                .objects
                .iter()
                .map(|object| scopes.placed(object, settings.namespace()))
                .collect()
        })
        .collect()
}
