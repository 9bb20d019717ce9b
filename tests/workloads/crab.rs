// crab MS: Rust names, for both manglings.
use std::time::{Duration, Instant};

mod shop {
    pub struct Cart<T>(pub T);

    impl<T> Cart<T> {
        #[inline(never)]
        pub fn price(&self) {
            for _ in 0..500_000 {
                unsafe { std::arch::asm!("") }
            }
        }
    }
}

fn main() {
    let ms = std::env::args().nth(1).unwrap().parse().unwrap();
    let start = Instant::now();

    while start.elapsed() < Duration::from_millis(ms) {
        shop::Cart(ms).price();
    }
}
