//! Which attempts start now, within `parallelism`, `maxRunningJobs`, the semaphores and the pools.

use std::mem;

use sluice_crds::v1alpha1::{Attempt, History, Task, TaskPhase};

use crate::{
    attempts::enqueue,
    rendered::Rendered,
    semaphores::Semaphores,
    step::{Step, after},
};

const DEFAULT_MAX_RUNNING_JOBS: u32 = 1000;

/// What is left for more attempts.
struct Room {
    jobs: usize,
    semaphores: Semaphores,
}

impl Step<'_> {
    pub(crate) fn start_attempts(&mut self) {
        let graph = self.graph;
        let running = self.tasks.iter().map(|task| task.running.len()).sum();
        let most = graph.spec.max_running_jobs.unwrap_or(DEFAULT_MAX_RUNNING_JOBS) as usize;
        let mut room = Room { jobs: most.saturating_sub(running), semaphores: graph.semaphores.clone() };
        for task in &mut self.tasks {
            if task.running.is_empty() {
                task.held.clear();
                task.uses.clear();
            }
            let held = task.running.iter().filter_map(|attempt| task.held.get(attempt.holds? as usize));
            held.for_each(|amounts| room.semaphores.hold(amounts, task.parts.unwrap_or(1)));
        }

        // The hooks go first, and then the tasks as they were declared.
        let mut ready = mem::take(&mut self.ready);
        ready.sort_by_key(|(index, ..)| (*index < graph.nodes.len(), *index));
        for (index, node, parts) in ready {
            let obstacle = self.start_parts(index, &node.task, &parts, &mut room);
            let task = &mut self.tasks[index];
            task.waiting = task.waiting.take().or(obstacle);
            let oldest = task.running.iter().filter(|attempt| !attempt.overdue).map(|attempt| attempt.started.0).min();
            if let Some((started, timeout)) = oldest.zip(node.task.timeout) {
                self.has_come(after(started, timeout.0));
            }
        }
    }

    /// Starts as many parts as may start, and tells what the rest wait for.
    fn start_parts(&mut self, index: usize, rules: &Task, parts: &Rendered, room: &mut Room) -> Option<String> {
        if self.graph.spec.suspend {
            return Some("for the Workflow to be resumed".to_owned()).filter(|_| !self.tasks[index].queued.is_empty());
        }
        if rules.issuer.as_ref().is_some_and(|issuer| issuer.suspend) {
            return Some("for issuer.suspend to be false".to_owned());
        }
        for running in 0..self.tasks[index].running.len() {
            let attempt = &mut self.tasks[index].running[running];
            if mem::take(&mut attempt.refused) {
                let (part, history) = (attempt.part, attempt.history);
                self.offer(index, rules, parts, part, history);
            }
        }
        for queued in mem::take(&mut self.tasks[index].queued) {
            let not_before = queued.not_before.filter(|time| !self.has_come(time.0));
            enqueue(&mut self.tasks[index], &queued.parts, queued.history, not_before);
        }

        loop {
            let (time, task) = (self.time(), &self.tasks[index]);
            let too_early = parts.closing_part().filter(|closing| task.succeeded < *closing);
            let queued = task.queued.iter().enumerate();
            let due = queued.filter(|(_, queued)| queued.not_before.is_none() && queued.parts.first() != too_early);
            let Some((next, _)) = due.min_by_key(|(_, queued)| queued.parts.first()) else {
                let until = task.queued.iter().filter_map(|queued| queued.not_before.as_ref()).min()?.0;
                return Some(format!("for its retryBackoff, until {until:.0}"));
            };
            if let Some(most) = rules.parallelism.filter(|most| task.running.len() >= *most as usize) {
                return Some(format!("for room under its parallelism of {most}"));
            }
            if room.jobs == 0 {
                return Some("for room under maxRunningJobs".to_owned());
            }
            let amounts = match room.semaphores.first_free(rules, parts.count()) {
                Ok(amounts) => amounts,
                Err(lacking) => return Some(format!("for the semaphore {lacking}")),
            };
            // Last, so that a part waits in a pool's line only when nothing else holds it back.
            if let Some(obstacle) = self.pools.obstacle(rules, &self.tasks, index) {
                return Some(obstacle);
            }

            let task = &mut self.tasks[index];
            if !rules.uses.is_empty() {
                task.uses.clone_from(&rules.uses);
                self.pools.note_taken();
            }
            let holds = amounts.and_then(|amounts| {
                room.semaphores.hold(amounts, parts.count());
                if !task.held.contains(amounts) {
                    task.held.push(amounts.clone());
                }
                (0..).zip(&task.held).find_map(|(set, held)| (held == amounts).then_some(set))
            });
            room.jobs -= 1;

            let (part, history) = (task.queued[next].parts.pop_first()?, task.queued[next].history);
            task.queued.retain(|queued| !queued.parts.is_empty());
            task.started.get_or_insert(time.clone());
            task.running.push(Attempt { part, history, started: time, holds, refused: false, overdue: false });
            task.phase = TaskPhase::Running;
            task.attempts += 1;
            task.highest_attempt = task.highest_attempt.max(history.attempt());
            self.offer(index, rules, parts, part, history);
        }
    }

    fn offer(&mut self, index: usize, rules: &Task, parts: &Rendered, part: u32, history: History) {
        self.start.extend(self.graph.job(
            self.run_context(index),
            &self.tasks[index].name,
            rules,
            parts,
            part,
            history,
        ));
    }
}
