//! Takes the steps that send a module's objects.

use std::sync::Arc;

use super::Pass;
use super::deferred::{Cause, Unsent};
use crate::config::model::ApplyMode;
use crate::deploy::parts::Item;
use crate::deploy::place::DesiredObject;
use crate::error::Result;
use crate::event::Hold;
use crate::plan::{DeployPlan, Position, Section};

impl Pass<'_> {
    /// `current` is None for hoisted objects, whose results are shown where they are declared.
    pub(super) async fn apply(
        &mut self,
        plan: &DeployPlan,
        index: usize,
        waves: &[Vec<Position>],
        current: Option<&[Position]>,
    ) -> Result<()> {
        let is_hoist = current.is_none();
        let current = current.unwrap_or_default();
        let is_sequential = self.settings(index).mode == ApplyMode::Sequential;
        if is_sequential {
            self.pass_current(current);
        }
        let total = waves.iter().map(Vec::len).sum();
        let mut done = 0;
        let mut postponed = Vec::new();
        for wave in waves {
            if self.is_halted || self.is_plan_outdated {
                break;
            }
            let chosen = self.without_held(index, wave);
            let unsent = self.send_items(index, &chosen, (done, total)).await?;
            done += wave.len();
            // The rest of the module may bring what the postponed objects lack.
            let (later, now): (Vec<_>, Vec<_>) =
                (unsent.into_iter()).partition(|it| !is_sequential && !it.cause.holds_dependents());
            postponed.extend(later);
            self.defer_or_fail(plan, index, now).await;
            if is_sequential {
                self.wait(index, false);
                self.show_up_to(wave[0]);
            }
        }
        if !is_sequential && !self.is_plan_outdated {
            self.pass_current(current);
        }
        let (refused, mut unsent): (Vec<_>, Vec<_>) =
            (postponed.into_iter()).partition(|it| it.cause == Cause::LaterObject);
        let refused: Vec<_> = refused.iter().map(|it| it.position).collect();
        unsent.extend(
            self.send_items(index, &refused, (total - refused.len(), total))
                .await?,
        );
        self.defer_or_fail(plan, index, unsent).await;
        self.end_progress();
        let last = waves.iter().flatten().chain(current).max();
        if let Some(last) = last.filter(|_| !is_hoist) {
            self.show_up_to(*last);
        }
        Ok(())
    }

    /// Why the object may not go out now.
    pub(super) fn hold_of(&self, position: Position) -> Option<Hold> {
        let object = self.item(position).object();
        let for_order = || self.order_hold_of(position);
        let for_predecessor = || self.predecessors.get(&object.id).cloned().map(Hold::After);
        (self.pause_hold(&object.id))
            .or_else(|| self.image_hold(&object.body))
            .or_else(for_predecessor)
            .or_else(for_order)
    }

    fn order_hold_of(&self, position: Position) -> Option<Hold> {
        let object = self.item(position).object();
        let hold = self.holds.of_object(position.item, object)?;
        self.is_first(&object.id).then(|| hold.clone())
    }

    fn without_held(&mut self, index: usize, wave: &[Position]) -> Vec<Position> {
        let mut chosen = Vec::new();
        for &position in wave {
            let object = self.item(position).object().clone();
            let id = &object.id;
            if self.deployer.failed.contains_key(id) {
                self.note_failure(index, id);
            } else if let Some(deferred) = self.deployer.deferred.get(id) {
                self.note_deferred(index, position, deferred.cause);
            } else if let Some(hold) = self
                .hold_of(position)
                .or_else(|| self.hook_hold(index, Section::Kubectl))
            {
                if self.is_first(id) && !self.has_failed_with_no_retry(&hold) {
                    self.holds.add_blocker(position.item, &object, hold.clone());
                }
                self.note_waiting(index, id, hold.clone());
                self.deployed.held.push((id.clone(), hold));
            } else {
                chosen.push(position);
            }
        }
        chosen
    }

    fn pass_current(&mut self, current: &[Position]) {
        for &position in current {
            let object = self.item(position).object().clone();
            if self.is_unchecked(&object.id) {
                if let Some(hold) = self.order_hold_of(position) {
                    self.note_waiting(position.module, &object.id, hold);
                    continue;
                }
                self.watch_rollout(position.module, &object);
                self.visit(&object.id);
            }
            self.note_rollout(position.module, &object.id);
        }
    }

    /// Returns the objects that may yet succeed once something else is up.
    async fn send_items(
        &mut self,
        index: usize,
        positions: &[Position],
        progress: (usize, usize),
    ) -> Result<Vec<Unsent>> {
        if positions.is_empty() || self.is_halted {
            return Ok(Vec::new());
        }
        self.place_again(positions).await?;
        let mut unsent = Vec::new();
        let mut placed: Vec<(Position, Arc<DesiredObject>)> = Vec::new();
        for &position in positions {
            match self.item(position) {
                Item::Placed(desired) => placed.push((position, desired.clone())),
                Item::Unplaced(_) => unsent.push(Unsent {
                    position,
                    cause: Cause::Kind,
                    failure: None,
                }),
            }
        }
        let wave: Vec<_> = placed.iter().map(|(_, desired)| desired.clone()).collect();
        for (place, cause, failure) in self.send_wave(index, &wave, progress, false).await {
            unsent.push(Unsent {
                position: placed[place].0,
                cause,
                failure: Some(failure),
            });
        }
        for desired in wave {
            if self.deployer.failed.contains_key(desired.id()) {
                self.note_failure(index, desired.id());
            } else if self.deployer.is_current(&desired) {
                self.note_rollout(index, desired.id());
            }
        }
        Ok(unsent)
    }

    /// Shows the module's results as far as this object, in declared order.
    fn show_up_to(&mut self, position: Position) {
        let is_same_module = self.next_shown.module == position.module;
        let first = if is_same_module {
            self.next_shown.item
        } else {
            0
        };
        for item in first..=position.item {
            self.show_item(position.module, item);
        }
        self.next_shown = Position {
            item: position.item + 1,
            ..position
        };
    }
}
