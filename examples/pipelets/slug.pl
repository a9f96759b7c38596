# A pipelet in Perl: it adds a slug made of the title.
use strict;
use warnings;
use JSON::PP;

$| = 1;    # Each reply is flushed.
my $json = JSON::PP->new->utf8->canonical;
while (my $line = <STDIN>) {
    my $request = $json->decode($line);
    $_->{slug} = join "-", lc($_->{title}) =~ /\w+/g for @{ $request->{items} };
    print $json->encode({ reply => $request->{call}, items => $request->{items} }), "\n";
}
