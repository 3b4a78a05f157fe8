//! One devloop process. It takes the steps of `deploy` in their order, with the cluster in memory
//! in place of requests. Every choice is made by the code under test.

use std::collections::{BTreeSet, HashSet};

use super::cluster::{Cluster, Stop, id_of, name_of};
use super::history::{Command, Kind, PROFILE, Verb};
use super::oracle::Phase;
use crate::manifest::ObjectId;
use crate::plan::ownership::{
    BlindSpot, Candidate, Candidates, Cause, Content, Decision, Declared, DeploymentKey, Judge,
    KeepReason, Others, Record, Scope, Selection, Subject, Surroundings, TemplateValue,
};

pub struct Process<'a> {
    cluster: &'a mut Cluster,
    command: &'a Command,
    scope: &'a Scope,
    declared: &'a Declared<'a>,
    off_record: HashSet<ObjectId>,
    left_behind: HashSet<ObjectId>,
}

/// `number` tells one `dev` from another.
pub fn run(cluster: &mut Cluster, command: &Command, number: usize) -> Result<(), Stop> {
    let scope = scope_of(command, number);
    let ids = |module| {
        (
            module,
            Vec::from_iter(command.declared(module).iter().map(id_of)),
        )
    };
    let ids: Vec<_> = command.modules().map(ids).collect();
    let declared = Declared::new(
        (ids.iter()).map(|(module, ids)| (*module, ids.iter().map(|id| (id, "v1")).collect())),
    );
    if command.verb != Verb::DeleteAll && cluster.oracle.damaged.contains(&command.deployment) {
        return Err(Stop::Interrupted);
    }
    cluster.created.clear();
    cluster.writes_left = command.killed_after;
    let mut process = Process {
        cluster,
        command,
        scope: &scope,
        declared: &declared,
        off_record: HashSet::new(),
        left_behind: HashSet::new(),
    };
    match command.verb {
        Verb::Run | Verb::Force => process.deploy(),
        Verb::Dev => process.deploy().and_then(|()| process.tear_down()),
        Verb::Delete | Verb::DeleteAll => process.tear_down(),
    }
}

fn scope_of(command: &Command, number: usize) -> Scope {
    let deployment = command.deployment;
    let profiles = BTreeSet::from_iter(deployment.has_profile.then(|| PROFILE.to_owned()));
    let stage = TemplateValue {
        value: deployment.stage.into(),
        variables: [("STAGE".into(), deployment.stage.into())].into(),
    };
    Scope {
        modules: command
            .modules()
            .map(|it| (it.into(), profiles.clone()))
            .collect(),
        default_namespaces: command
            .modules()
            .map(|it| (it.into(), deployment.namespace.into()))
            .collect(),
        is_whole_project: command.module.is_none(),
        has_chosen_namespace: true,
        environment: stage.variables.clone(),
        dev_run_id: (command.verb == Verb::Dev).then(|| number.to_string()),
        key: DeploymentKey {
            namespace: deployment.namespace.into(),
            profiles,
            templates: [("{{.STAGE}}".into(), stage)].into(),
            ..DeploymentKey::default()
        },
        ..Scope::default()
    }
}

impl Process<'_> {
    fn deploy(&mut self) -> Result<(), Stop> {
        let (command, scope, declared) = (self.command, self.scope, self.declared);
        let (project, release) = (
            command.deployment.project,
            id_of(&command.deployment.release()),
        );
        self.cluster.oracle.begin_deploy(command);
        self.update_own(|record| record.declare(scope, declared, true))?;
        let chart: BTreeSet<_> = command.chart().iter().map(id_of).collect();
        for (id, _) in declared.modules().flat_map(|(_, names)| names) {
            self.replace_if_forced(id)?;
            self.cluster.apply(id, Some(project))?;
            if id.is_release() {
                self.cluster
                    .releases
                    .entry(release.clone())
                    .or_default()
                    .extend(chart.clone());
                for id in &chart {
                    self.replace_if_forced(id)?;
                    self.cluster.apply(id, None)?.release = Some(release.clone());
                }
            }
        }
        let records = self.records();
        let selection = Selection::for_prune(scope, &scope.find(&records, Some(declared)));
        let mut leftovers = selection.leftovers(&records, scope, declared);
        for (id, candidate) in &mut leftovers {
            candidate.is_file_unsettled = command.is_emptied(&name_of(id));
        }
        if !chart.is_empty() {
            let left = self.cluster.releases[&release].difference(&chart);
            leftovers.extend(left.map(|id| (id.clone(), of_release(&release))));
        }
        self.remove(Cause::Prune, &selection, leftovers)?;
        if !chart.is_empty() {
            self.cluster.write()?;
            self.cluster.releases.insert(release, chart);
        }
        let (off_record, left_behind) = (
            std::mem::take(&mut self.off_record),
            self.left_behind.clone(),
        );
        self.update_own(|record| {
            record.settle(scope, &off_record, &left_behind);
            record.drop_moved(scope, declared);
        })?;
        self.cluster.oracle.finish_deploy(command);
        Ok(())
    }

    fn replace_if_forced(&mut self, id: &ObjectId) -> Result<(), Stop> {
        let has_changed =
            self.command.verb == Verb::Force && name_of(id).kind == Kind::PersistentVolumeClaim;
        let Some(live) = self.cluster.objects.get(id).filter(|_| has_changed) else {
            return Ok(());
        };
        let subject = Subject::new(Candidate::new("v1"), live.clone());
        let judge = self.judge(Cause::Replace, Others::default(), None);
        match judge.decide_one(subject, &Surroundings::default()) {
            Decision::Delete => self.cluster.delete(id, self.command, Phase::Deploy),
            Decision::Keep(_) => Err(Stop::Interrupted),
        }
    }

    fn tear_down(&mut self) -> Result<(), Stop> {
        let (command, scope, declared, records) =
            (self.command, self.scope, self.declared, self.records());
        self.cluster.oracle.begin_teardown(command);
        let (cause, selection) = match command.verb {
            Verb::Dev => (Cause::DevExit, Selection::for_dev_exit(scope, &records)),
            Verb::DeleteAll => (Cause::Delete, Selection::of(&records, |_, _| true)),
            _ => (
                Cause::Delete,
                Selection::for_delete(scope, &records, Some(declared)),
            ),
        };
        let mut candidates = match cause {
            Cause::DevExit => selection.to_clean_up(&records, scope, declared),
            _ => selection.to_delete(&records, scope, declared),
        };
        let means_all = command.verb == Verb::DeleteAll;
        candidates
            .values_mut()
            .for_each(|it| it.is_left_behind &= !means_all);
        if cause == Cause::Delete && scope.is_whole_project {
            let namespaces: HashSet<_> = candidates.keys().map(|id| id.namespace.clone()).collect();
            for Content { id, project, .. } in self.cluster.objects.values() {
                let is_near =
                    means_all || id.namespace.is_empty() || namespaces.contains(&id.namespace);
                if is_near && project.as_deref() == Some(command.deployment.project) {
                    candidates
                        .entry(id.clone())
                        .or_insert(Candidate::unlisted("v1"));
                }
            }
        }
        self.remove(cause, &selection, candidates)?;
        let shrunk = selection.shrunk(&self.records(), &self.off_record, true);
        self.cluster.store(shrunk, command)
    }

    fn remove(
        &mut self,
        cause: Cause,
        selection: &Selection,
        candidates: Candidates,
    ) -> Result<(), Stop> {
        let (command, project, records) = (
            self.command,
            self.command.deployment.project,
            self.records(),
        );
        let (releases, objects) = self.look_up(candidates);
        let foreign = self.cluster.records(project, false);
        let mut others = selection.others(&records);
        for (project, record) in &foreign {
            others.add_project(project, record);
        }
        let has_damage = self
            .cluster
            .oracle
            .damaged
            .iter()
            .any(|it| it.project == project);
        let blind_spot = (has_damage && command.verb != Verb::DeleteAll).then(|| BlindSpot {
            reason: "a record is damaged".into(),
            own_namespaces: selection.own_namespaces(&records, self.scope, Some(self.declared)),
        });
        let judge = self.judge(cause, others, blind_spot);
        let seen = Surroundings {
            contents: self.cluster.objects.values().cloned().collect(),
            ..Surroundings::default()
        };
        let mut subjects =
            Subject::without_staying_releases(&objects, &judge.decide_objects(&releases, &seen));
        subjects.extend(releases);
        let mut decisions = judge.decide_objects(&subjects, &seen);
        let heirs = subjects
            .iter()
            .filter_map(|it| Some((it, it.heir(&decisions[&it.live.id], project)?)));
        let heirs: Vec<_> = heirs
            .map(|(it, heir)| (it, heir.project.to_owned(), heir.is_recorded))
            .collect();
        judge.decide_containers(&subjects, &seen, &mut decisions);

        let orphans: Vec<_> = heirs
            .iter()
            .filter(|(.., is_recorded)| *is_recorded)
            .map(|(it, ..)| *it)
            .collect();
        if !orphans.is_empty() {
            self.cluster
                .store(selection.with_orphans(&records, &orphans), command)?;
        }
        for (subject, heir, _) in heirs {
            self.cluster.write()?;
            self.cluster.apply(&subject.live.id, None)?.project = Some(heir);
        }
        subjects.sort_by_key(|it| (it.live.id.is_namespace(), it.live.id.is_release()));
        let phase = if cause == Cause::Prune {
            Phase::Deploy
        } else {
            Phase::Teardown
        };
        for subject in &subjects {
            let id = &subject.live.id;
            if let Decision::Keep(reason) = &decisions[id] {
                if command.verb == Verb::DeleteAll && subject.is_worth_naming(reason) {
                    self.cluster.named.insert(id.clone());
                }
                self.left_behind
                    .extend((*reason == KeepReason::LeftBehind).then(|| id.clone()));
                self.off_record
                    .extend(reason.leaves_the_record().then(|| id.clone()));
            } else {
                self.cluster.delete(id, command, phase)?;
                self.off_record.insert(id.clone());
            }
        }
        Ok(())
    }

    /// The releases that exist, and the objects that do, with those of the releases.
    fn look_up(&mut self, candidates: Candidates) -> (Vec<Subject>, Vec<Subject>) {
        let releases = &self.cluster.releases;
        let charted = (releases
            .iter()
            .filter(|(release, _)| candidates.contains_key(release)))
        .flat_map(|(release, ids)| ids.iter().map(|id| (id.clone(), of_release(release))));
        let mut subjects = Vec::new();
        for (id, candidate) in candidates.clone().into_iter().chain(charted) {
            let Some(live) = self.cluster.objects.get(&id) else {
                self.off_record.insert(id);
                continue;
            };
            let mut subject = Subject::new(candidate, live.clone());
            if subject.candidate.release.is_none() {
                let has_it =
                    |release: &ObjectId| releases.get(release).is_some_and(|ids| ids.contains(&id));
                subject.other_release = live.release.clone().filter(has_it);
            }
            subjects.push(subject);
        }
        subjects.into_iter().partition(|it| it.live.id.is_release())
    }

    fn judge<'j>(
        &'j self,
        cause: Cause,
        others: Others<'j>,
        blind_spot: Option<BlindSpot>,
    ) -> Judge<'j> {
        Judge {
            cause,
            project: self.command.deployment.project,
            others,
            staying: (cause == Cause::Prune).then_some(self.declared),
            created: &self.cluster.created,
            adopts: false,
            blind_spot,
            also_going: Vec::new(),
        }
    }

    fn records(&self) -> Vec<Record> {
        let records = self.cluster.records(self.command.deployment.project, true);
        records.into_iter().map(|(_, record)| record).collect()
    }

    fn update_own(&mut self, edit: impl Fn(&mut Record)) -> Result<(), Stop> {
        let (records, namespaces) = (self.records(), [self.scope.key.namespace.clone()]);
        let own = self.scope.find(&records, Some(self.declared));
        let mut changed = Record::merged(self.scope, &own, self.declared, &namespaces);
        edit(&mut changed[0]);
        self.cluster.store(changed, self.command)
    }
}

fn of_release(release: &ObjectId) -> Candidate {
    Candidate {
        is_recorded: true,
        release: Some(release.clone()),
        ..Candidate::new("v1")
    }
}
