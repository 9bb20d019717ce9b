// crab MS: Rust names, for both manglings.

extern "C" {
    // This process's CPU time, in microseconds.
    fn clock() -> i64;
}

mod shop {
    pub struct Cart<T>(pub T);

    impl<T> Cart<T> {
        #[inline(never)]
        pub fn price(&self) {
            größe();
            unsafe { std::arch::asm!("") } // so that the call is no jump
        }
    }

    #[inline(never)]
    fn größe() {
        for _ in 0..500_000 {
            unsafe { std::arch::asm!("") }
        }
    }
}

fn main() {
    let ms: u64 = std::env::args().nth(1).unwrap().parse().unwrap();

    while unsafe { clock() } < 1000 * ms as i64 {
        shop::Cart(ms).price();
    }
}
