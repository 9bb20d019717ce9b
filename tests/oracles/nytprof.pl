# nytprof.pl FILE: Devel::NYTProf's own and total time of each subroutine, in microseconds.
use strict;
use warnings;

use Devel::NYTProf::Data;

my $subs = Devel::NYTProf::Data->new({ filename => $ARGV[0], quiet => 1 })->subname_subinfo_map;
for my $name (grep { !$subs->{$_}->is_xsub } keys %$subs) {
    printf "%s %d %d\n", $name, 1e6 * $subs->{$name}->excl_time, 1e6 * $subs->{$name}->incl_time;
}
