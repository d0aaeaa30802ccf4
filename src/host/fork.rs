//! Keeping our locks usable in the child of a `fork`.
//!
//! The child has only the thread that forked. A lock that another thread held at that moment would
//! stay locked in the child for good. So the forking thread takes the locks first, and both
//! processes let go of them afterwards.

/// Holds locks over every `fork` from now on. Each place that uses this sets its handlers once.
///
/// `$take` gives the guards, of type `$guards`, or `None` if this thread holds the locks already.
/// `$in_child` gets them in the child, to forget what belongs to the parent. Locks that are set up
/// later are taken earlier.
///
/// It is a macro because the C library passes no argument to a handler, so each user needs
/// functions and a variable of its own.
macro_rules! hold_over_fork {
    ($guards:ty, $take:expr, $in_child:expr) => {{
        use std::cell::Cell;
        use std::mem::ManuallyDrop;

        thread_local! {
            // With a destructor, this would keep the library from being unloaded.
            static HELD: Cell<Option<ManuallyDrop<$guards>>> = const { Cell::new(None) };
        }
        extern "C" fn before() {
            let take: fn() -> Option<$guards> = $take;
            if let Some(guards) = take() {
                HELD.set(Some(ManuallyDrop::new(guards)));
            }
        }
        extern "C" fn in_parent() {
            drop(HELD.take().map(ManuallyDrop::into_inner));
        }
        extern "C" fn in_child() {
            let reset: fn($guards) = $in_child;
            if let Some(guards) = HELD.take() {
                reset(ManuallyDrop::into_inner(guards));
            }
        }
        static SET: std::sync::Once = std::sync::Once::new();
        SET.call_once(|| $crate::host::at_fork(before, in_parent, in_child));
    }};
}

pub(crate) use hold_over_fork;
