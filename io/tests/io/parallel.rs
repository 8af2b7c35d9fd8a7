use std::cell::Cell;
use std::panic::catch_unwind;

use daybook_io::{par_map_ordered, par_map_ordered_scoped};

type Item = Result<usize, usize>;

/// Runs the background or the scoped variant, with 2 items per thread.
fn map_items<'a>(
    is_scoped: bool,
    items: impl Iterator<Item = Item> + 'a,
    map: fn(usize) -> Item,
) -> Box<dyn Iterator<Item = Item> + 'a> {
    match is_scoped {
        true => Box::new(par_map_ordered_scoped(items, 2, map)),
        false => Box::new(par_map_ordered(items, 2, map)),
    }
}

#[test]
fn results_are_ordered_and_read_ahead_is_bounded() {
    for (is_scoped, item_count) in [false, true].into_iter().flat_map(|is_scoped| {
        [0, 1, 2, 3, 4, 5, 1000].map(move |item_count| (is_scoped, item_count))
    }) {
        let read_count = Cell::new(0);
        let items = (0..item_count).inspect(|_| read_count.update(|count| count + 1)).map(Ok);
        let mut result_count = 0;
        for result in map_items(is_scoped, items, |item| Ok(item * 3)) {
            assert_eq!(result, Ok(result_count * 3));
            assert!(read_count.get() <= result_count + 2 * rayon::current_num_threads());
            result_count += 1;
        }
        assert_eq!(result_count, item_count);
    }
}

#[test]
fn iteration_ends_after_first_error() {
    let fail_from_2 = |item| if item < 2 { Ok(item) } else { Err(item) };
    for is_scoped in [false, true] {
        let map_error = map_items(is_scoped, (0..100).map(Ok), fail_from_2);
        let input_error = map_items(is_scoped, (0..100).map(fail_from_2), Ok);
        for mut results in [map_error, input_error] {
            assert_eq!(Vec::from_iter(&mut results), [Ok(0), Ok(1), Err(2)]);
            assert_eq!(results.next(), None);
        }
    }
}

#[test]
fn panic_propagates_to_consumer() {
    let map = |item| if item == 5 { panic!("injected") } else { Ok(item) };
    for is_scoped in [false, true] {
        let panic = catch_unwind(|| map_items(is_scoped, (0..10).map(Ok), map).count());
        assert_eq!(panic.unwrap_err().downcast_ref(), Some(&"injected"));
    }
}

#[test]
fn map_on_single_thread_pool_does_not_deadlock() {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    for is_scoped in [false, true] {
        assert_eq!(pool.install(|| map_items(is_scoped, (0..10).map(Ok), Ok).count()), 10);
    }
}
