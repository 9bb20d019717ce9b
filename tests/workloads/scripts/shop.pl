# shop.pl MODE: known call chains, until it is killed. Each mode is a subroutine below.
use strict;
use warnings;
no warnings 'recursion';
use utf8;

use List::Util 'first';

use constant LONG => 120_000;

sub running {
    syswrite STDOUT, "running\n";
}

sub spin {
    my $rounds = shift;
    $rounds-- while $rounds > 0;    # the hot loop
}

# ---- A 50/30/20 split ----

sub half {
    spin(50_000);    # half's call
}

sub third {
    spin(30_000);
}

sub fifth {
    spin(20_000);
}

sub order {
    half();    # order's call
    third();
    fifth();
}

sub split_up {
    running();
    order() while 1;
}

# ---- Names, recursion, both kinds of eval, a sort, and XS that calls back ----

package Shop::Cart {
    sub größe { $_[0]->計算 }
    sub 計算  { main::spin(main::LONG) }
}

sub recurse {
    my $depth = shift;
    $depth > 0 ? recurse($depth - 1) : spin(LONG);
}

sub evaluated {
    eval { eval 'spin(LONG); 1' };
}

sub sorted {
    my @items = sort { compare() } 2, 1;
}

sub compare {
    spin(LONG);
    return 0;
}

sub through_xs {
    first { spin(LONG) } 1;
}

sub chains {
    running();
    while (1) {
        Shop::Cart->größe;
        recurse(149);
        evaluated();
        sorted();
        through_xs();
    }
}

sub deep {
    running();
    recurse(25) while 1;
}

# ---- Calls that take longer than their subroutines ----

sub tax      { $_[0] >> 3 }
sub price    { $_[0] + tax($_[0]) }
sub rebate   { $_[0] >> 4 }
sub discount { $_[0] - rebate($_[0]) }

sub calls {
    running();
    discount(price(1000)) while 1;
}

# ---- A thread in XS, a wait, and subroutines that come and go ----

sub digest {
    my $text = 'x' x (1 << 20);
    Digest::MD5::md5($text) while 1;
}

sub threads {
    require Digest::MD5;
    require threads;
    'threads'->create(\&digest);
    running();
    spin(LONG) while 1;
}

sub nap {
    select undef, undef, undef, 0.01;
}

sub waiting {
    running();
    nap() while 1;
}

sub even { $_[0]->() }
sub odd  { $_[0]->() }

sub churn {
    running();
    for (my $round = 0; 1; $round++) {
        my $digit = $round % 8;
        my $run   = eval "#line 1 tenant$digit.pl\nmy sub run$digit { spin(LONG) } \\&run$digit";
        $digit % 2 ? odd($run) : even($run);
    }
}

main->can({ split => 'split_up', wait => 'waiting' }->{ $ARGV[0] } // $ARGV[0])->();
