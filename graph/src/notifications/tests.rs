use super::{State::*, *};

fn at(minute: i64) -> Timestamp {
    Timestamp::UNIX_EPOCH + SignedDuration::from_mins(minute)
}

fn situation(state: State) -> Situation {
    Situation::new("Workflow", &Default::default(), state, "why")
}

/// The events of these states, each of which is seen twice, at its minute.
fn events_of(states: &[(i64, State)], others: Option<&Ending>) -> String {
    let mut noted = Notifications::default();
    for (minute, state) in states.iter().flat_map(|seen| [seen, seen]) {
        note(&mut noted, &situation(*state), &[Receiver::default()], others, STALL_PATIENCE, at(*minute));
    }
    assert_eq!(HashSet::<_>::from_iter(noted.events.iter().map(|event| &event.id)).len(), noted.events.len());
    noted.events.iter().map(|event| event.event.to_string()).collect::<Vec<_>>().join(" ")
}

#[test]
fn each_event_is_due_once() {
    let stall = (5, Stalled(at(0)));
    for (states, events) in [
        (&[(0, Working), (1, Succeeded(at(1)))][..], ""),
        (&[(1, Failed(at(1))), (2, Working), (3, Failed(at(3)))], "failed failed"),
        (&[(1, Failed(at(1))), (2, Working), (3, Succeeded(at(3))), (4, Succeeded(at(4)))], "failed recovered"),
        (&[(1, Cancelled(at(1))), (2, Succeeded(at(2)))], ""),
        (&[(1, Failed(at(1))), (2, Cancelled(at(2))), (3, Succeeded(at(3)))], "failed recovered"),
        (&[(4, Stalled(at(0))), (5, Working)], ""),
        (&[stall, (6, Working), (7, Succeeded(at(7)))], "stalled recovered"),
        (&[stall, (6, Idle), (20, Stalled(at(7)))], "stalled"),
        (&[stall, (6, Working), (20, Stalled(at(7)))], "stalled recovered stalled"),
        (&[stall, (6, Succeeded(at(6)))], "stalled recovered"),
        (&[stall, (6, Failed(at(6))), (7, Working)], "stalled failed"),
        (&[stall, (6, Cancelled(at(6))), (7, Working)], "stalled"),
    ] {
        assert_eq!(events_of(states, None), events, "{states:?}");
    }
}

#[test]
fn a_success_is_a_recovery_if_the_last_run_of_its_schedule_to_end_had_failed() {
    let ending = |minute, failing| Ending { time: MicroTime(at(minute)), failing };
    assert_eq!(events_of(&[(9, Succeeded(at(9)))], Some(&ending(2, true))), "recovered");
    assert_eq!(events_of(&[(1, Failed(at(1))), (9, Succeeded(at(9)))], Some(&ending(2, false))), "failed");
}

#[test]
fn a_short_stall_says_when_to_look_again() {
    let again = note(&mut Notifications::default(), &situation(Stalled(at(1))), &[], None, STALL_PATIENCE, at(2));
    assert_eq!(again, Some(at(6)));
}

#[test]
fn a_receiver_gets_the_events_that_it_wants_in_order_and_status_stays_small() {
    let receivers = [Receiver::default(), Receiver { events: Some(vec![Event::Succeeded]), ..Receiver::default() }];
    let mut noted = Notifications::default();
    for minute in (0..10).step_by(2) {
        let warned = Situation { warning: Some("few".into()), ..situation(Succeeded(at(minute + 1))) };
        for situation in [situation(Failed(at(minute))), warned] {
            note(&mut noted, &situation, &receivers, None, STALL_PATIENCE, at(minute));
        }
    }
    let mut got = [Vec::new(), Vec::new()];
    while let Some((event, receiver)) = next_deliveries(&noted).pop() {
        got[receiver as usize].push(event.event);
        record(&mut noted, &event.id, Delivery { receiver, state: DeliveryState::Sent, message: None });
    }
    assert_eq!(got, [[Event::Failed, Event::Recovered, Event::Warning].repeat(5), vec![Event::Succeeded; 5]]);
    assert_eq!(noted.events.len(), KEPT_EVENTS);
}
