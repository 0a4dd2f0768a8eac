//! Recording calls, and replaying them.

use crate::guest::*;

#[test]
fn a_recording_larger_than_what_is_held_in_memory_replays_any_number_of_times() {
    fn run(guest: &mut Guest) -> Vec<Vec<u8>> {
        let mut draw = |len: u32| {
            guest.call("random_get", &[&0u32, &len]).unwrap();
            assert_eq!(guest.call("fd_close", &[&99u32]), Err(BADF));
            guest.bytes(0, len).to_vec()
        };
        [100, 3 << 20, 3 << 20, 7, 5 << 20, 0, 9].map(&mut draw).into()
    }

    let mut guest = Guest::new();
    let memory = guest.memory;
    memory.grow(&mut guest.store, 96).unwrap();
    guest.store.data_mut().record();
    let recorded = run(&mut guest);
    guest.store.data().check_recording().unwrap();
    for _ in 0..2 {
        *guest.store.data_mut() = guest.store.data().replay();
        assert!(run(&mut guest) == recorded);
    }

    *guest.store.data_mut() = guest.store.data().replay();
    let error = guest.try_call("random_get", &[&0u32, &101u32]).unwrap_err();
    assert!(error.to_string().contains("not the one that was recorded"), "{error}");
}
