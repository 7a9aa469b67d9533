use std::sync::Arc;

use crate::table::{Expires, Table, TableCap};
use crate::{Charge, LimitId, Rule, Time};

/// What all the meters of one limit have in common. They share it, which keeps each small.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct MeterRule {
    pub(super) limit: LimitId,
    pub(super) rule: Rule,
    pub(super) edition: u32,
}

#[derive(Debug)]
pub(super) struct MeterRules(Table<MeterRule, Arc<MeterRule>>);

impl Expires for Arc<MeterRule> {
    fn is_over(&self, _: Time) -> bool {
        Arc::strong_count(self) == 1
    }
}

impl MeterRule {
    pub(super) fn of(&Charge { counter, rule, edition, .. }: &Charge) -> Self {
        Self { limit: counter.limit, rule, edition }
    }
}

impl MeterRules {
    pub(super) fn new() -> Self {
        Self(Table::new(&TableCap::new(usize::MAX)))
    }

    pub(super) fn of(&mut self, charge: &Charge) -> Arc<MeterRule> {
        let shared = MeterRule::of(charge);
        if let Some(known) = self.0.get_mut(&shared) {
            return known.clone();
        }
        self.0.has_room(Time::EPOCH);
        self.0.get_or_insert(shared, || shared.into()).clone()
    }
}
