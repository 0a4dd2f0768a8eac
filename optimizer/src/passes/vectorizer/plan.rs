//! Decides how a loop becomes vectors: rolls it up if its producer unrolled it, and finds which accesses could meet.
//!
//! A *turn* of the original handles `copies` *elements*. A *step* of the vector loop handles `lanes` of them, with all
//! its loads before its stores, and a *round* is some steps that together make whole turns.

use super::Reason;
use super::body::{Body, Role};
use super::recipe::{self, Lanes};
use super::search::Probe;
use super::terms::{Linear, Node, Operator, Place, Term, Terms, size_of};
use crate::wasm::Type;

/// The steps of a full round: enough to hide the loop's own work and the latency of an accumulator.
const STEPS: u32 = 4;

/// A round has no more operations than this, unless one step has.
const MOST_OPERATIONS: usize = 64;

/// The most pairs of accesses that are checked before the loop.
const MOST_HAZARDS: usize = 12;

/// An address moves no farther than this in a turn, so that no check overflows.
const LONGEST_STRIDE: u64 = 1 << 20;

pub struct Plan {
    pub copies: u32,
    pub lanes: Lanes,
    /// Whether lane 0 holds the last element of a step, which suits accesses that go down.
    pub is_descending: bool,
    /// The steps in a round of each vector loop, the most first.
    pub rounds: Vec<u32>,
    /// These two describe the first element of a turn.
    pub stores: Vec<(Place, Term)>,
    pub reductions: Vec<Reduction>,
    pub hazards: Vec<Hazard>,
}

pub struct Reduction {
    pub phi: usize,
    pub operator: Operator,
    pub operands: Vec<(Term, bool)>,
}

/// What has to be checked of a store and another access.
#[derive(PartialEq)]
pub struct Hazard {
    /// Their arrays, if those are not known to be the same. It is enough that they differ.
    pub arrays: Option<[Term; 2]>,
    pub clash: Clash,
}

#[derive(PartialEq)]
pub enum Clash {
    /// They move alike, and this invariant, read as unsigned, must be at least that.
    Near(Term, u32),
    /// All that one touches must be apart from all that the other does.
    Overlap(Place, Place),
}

impl Plan {
    pub fn turns(&self, steps: u32) -> u32 {
        steps * self.lanes.count / self.copies
    }
}

/// A `register` has so many bytes.
pub fn make(body: &Body, terms: &mut Terms, register: u32) -> Result<Plan, Reason> {
    let mut reductions = Vec::new();
    for (phi, carrier) in body.phis.iter().enumerate() {
        match &carrier.role {
            Role::Counter => {}
            &Role::Accumulator(operator, ref operands) => {
                reductions.push(Reduction { phi, operator, operands: operands.clone() })
            }
            Role::Other(reason) => return Err(reason),
        }
    }
    body.obstacle.map_or(Ok(()), Err)?;
    let stores: Vec<(Place, Term)> =
        body.accesses.iter().filter_map(|access| Some((access.place, access.stored?))).collect();
    if stores.is_empty() && reductions.is_empty() {
        return Err("it neither stores nor accumulates");
    }
    if body.accesses.iter().any(|access| terms.address(access.place).step.unsigned_abs() > LONGEST_STRIDE) {
        return Err(SKIPS);
    }

    let copies = count_copies(terms, &streaming(terms, &stores, &reductions))?;
    let stores = roll_up(stores, copies, |(place, value), elements| {
        let address = terms.advance(place.address, elements, copies)?;
        Some((Place { address, ..place }, terms.advance(value, elements, copies)?))
    })?;
    for reduction in &mut reductions {
        let operands = std::mem::take(&mut reduction.operands);
        reduction.operands =
            roll_up(operands, copies, |(term, sign), elements| Some((terms.advance(term, elements, copies)?, sign)))?;
    }

    let varying = terms.varying_within(roots(&stores, &reductions));
    let lanes = choose_lanes(terms, &varying, &stores, &reductions, register)?;
    varying.iter().try_for_each(|&term| recipe::check(terms, term, lanes))?;
    let places = streaming(terms, &stores, &reductions);
    let is_descending = 2 * places.iter().filter(|&&place| terms.address(place).step < 0).count() > places.len();

    let copies = copies as u32;
    let fewest = (1..).find(|steps| steps * lanes.count % copies == 0).expect("some steps make whole turns");
    let most = (STEPS.min((MOST_OPERATIONS / varying.len().max(1)) as u32) / fewest).max(1);
    let most = fewest << most.ilog2();
    if fewest as usize * varying.len() > 4 * MOST_OPERATIONS {
        return Err("it is too large");
    }
    let mut plan =
        Plan { copies, lanes, is_descending, rounds: vec![most, fewest], stores, reductions, hazards: vec![] };
    plan.rounds.dedup();
    loop {
        match find_hazards(body, &plan, &places[plan.stores.len()..], terms) {
            Ok(hazards) => return Ok(Plan { hazards, ..plan }),
            Err(_) if plan.rounds.len() > 1 => drop(plan.rounds.remove(0)),
            Err(reason) => return Err(reason),
        }
    }
}

const SKIPS: Reason = "its accesses do not go through memory element by element";

fn roots(stores: &[(Place, Term)], reductions: &[Reduction]) -> Vec<Term> {
    let operands = reductions.iter().flat_map(|reduction| &reduction.operands).map(|&(term, _)| term);
    stores.iter().map(|&(_, value)| value).chain(operands).collect()
}

/// The places of the stores, and then of the loads that move.
fn streaming(terms: &Terms, stores: &[(Place, Term)], reductions: &[Reduction]) -> Vec<Place> {
    let place = |term: Term| if let Node::Load(load) = terms[term].node { Some(load.place) } else { None };
    let loads = terms.varying_within(roots(stores, reductions)).into_iter().filter_map(place);
    stores.iter().map(|&(place, _)| place).chain(loads).collect()
}

/// How many elements a turn moves past, which has to be the same for each access.
fn count_copies(terms: &Terms, places: &[Place]) -> Result<i64, Reason> {
    let stride = |place: &Place| terms.address(*place).step.abs();
    let copies = places.first().map_or(1, |place| stride(place) / i64::from(place.width));
    match places.iter().all(|place| stride(place) == copies * i64::from(place.width)) {
        _ if places.iter().any(|place| stride(place) == 0) => Err("it stores to the same place in every turn"),
        true => Ok(copies),
        false => Err(SKIPS),
    }
}

/// Divides items into chains of `copies`, each the first of its chain advanced by 0, 1, 2 and so on, and gives the firsts.
fn roll_up<T: Copy + PartialEq>(
    mut items: Vec<T>,
    copies: i64,
    mut advance: impl FnMut(T, i64) -> Option<T>,
) -> Result<Vec<T>, Reason> {
    if copies == 1 {
        return Ok(items);
    }
    let mut firsts = Vec::new();
    while !items.is_empty() {
        let later: Vec<T> = items.iter().filter_map(|&item| advance(item, 1).filter(|&next| next != item)).collect();
        let first = *items.iter().find(|item| !later.contains(item)).ok_or(SKIPS)?;
        firsts.push(first);
        for elements in 0..copies {
            let item = advance(first, elements).ok_or(SKIPS)?;
            items.remove(items.iter().position(|&other| other == item).ok_or(SKIPS)?);
        }
    }
    Ok(firsts)
}

/// The widest element fills a register. Bytes and words stay narrow if nothing depends on the bits above them.
fn choose_lanes(
    terms: &Terms,
    varying: &[Term],
    stores: &[(Place, Term)],
    reductions: &[Reduction],
    register: u32,
) -> Result<Lanes, Reason> {
    let types = || varying.iter().copied().chain(roots(stores, reductions)).map(|term| terms[term].ty);
    if types().any(|ty| ty == Type::V128) && types().any(|ty| ty != Type::V128) {
        return Err("it moves values between vectors and scalars");
    }
    if let Some(&(Place { width: width @ ..4, .. }, _)) = stores.first()
        && reductions.is_empty()
        && stores.iter().all(|(place, _)| place.width == width)
        && types().all(|ty| ty == Type::I32)
        && varying.iter().all(|&term| recipe::stays_narrow(terms, term, width))
    {
        return Ok(Lanes { count: register / width, narrow: Some(width) });
    }
    match register / types().map(size_of).max().unwrap_or(4) {
        1 => Err("its vectors already fill a register"),
        count => Ok(Lanes { count, narrow: None }),
    }
}

/// What makes [`Aliasing::Checked`](super::body::Aliasing) true. Each store is compared with every load that a result
/// depends on: `loads`, which move, and all that do not. The terms may have lost one of the latter, as in `x - x`, so
/// those come from the body.
fn find_hazards(body: &Body, plan: &Plan, loads: &[Place], terms: &mut Terms) -> Result<Vec<Hazard>, Reason> {
    let is_fixed = |place: &Place| !terms[place.address].varies;
    let fixed: Vec<Place> = body.accesses.iter().map(|access| access.place).filter(is_fixed).collect();
    let mut hazards = Vec::new();
    for (index, &(store, _)) in plan.stores.iter().enumerate() {
        // A search has read all its bytes before the first store.
        let searched = body.probes().flat_map(Probe::places).filter(|_| store.array.is_none());
        hazards.extend(searched.map(|place| Hazard { arrays: None, clash: Clash::Overlap(store, place) }));
        let earlier = plan.stores[..index].iter().map(|&(place, _)| (place, false));
        for (other, is_load) in earlier.chain(loads.iter().chain(&fixed).map(|&place| (place, true))) {
            let arrays = match (store.array, other.array) {
                (None, None) => None,
                (Some((first, field)), Some((second, other))) if field == other => {
                    (first != second).then_some([first, second])
                }
                _ => continue,
            };
            let (to, from) = (terms.address(store), terms.address(other));
            let clash = if to.step == from.step {
                let leads = is_load && leads(body, plan, other, store, terms);
                let reach = plan.turns(plan.rounds[0]) * to.step.unsigned_abs() as u32;
                let (distance, least) = nearness(to.clone().plus(-1, &from).times(to.step.signum()), reach, leads);
                match distance.known() {
                    Some(known) if known as u32 >= least => continue,
                    Some(_) if arrays.is_none() => return Err("a turn depends on what a recent one stored"),
                    _ => Clash::Near(terms.sum(distance), least),
                }
            } else {
                Clash::Overlap(store, other)
            };
            let hazard = Hazard { arrays, clash };
            if !hazards.contains(&hazard) {
                hazards.push(hazard);
            }
        }
    }
    if hazards.len() > MOST_HAZARDS { Err("too many of its accesses might overlap") } else { Ok(hazards) }
}

/// A sum and the least that it may be, for a store which is `lead` bytes ahead of another access not to meet it within a
/// round. A load that `leads` the store may be level with it or ahead: it gets the old value either way.
fn nearness(lead: Linear, reach: u32, leads: bool) -> (Linear, u32) {
    if leads { (lead.offset(-1), reach - 1) } else { (lead.offset(i64::from(reach) - 1), 2 * reach - 1) }
}

/// Whether the original loads for each element before it stores for that element or a later one.
fn leads(body: &Body, plan: &Plan, mut load: Place, mut store: Place, terms: &mut Terms) -> bool {
    let mut latest_load = None;
    (0..plan.copies).all(|_| {
        let mut accesses = body.accesses.iter();
        latest_load = latest_load.max(accesses.clone().rposition(|it| it.place == load && it.stored.is_none()));
        let is_in_order = latest_load < accesses.position(|it| it.place == store && it.stored.is_some());
        for place in [&mut load, &mut store] {
            place.address = terms.advance(place.address, 1, plan.copies.into()).expect("it moves by whole elements");
        }
        is_in_order
    })
}
