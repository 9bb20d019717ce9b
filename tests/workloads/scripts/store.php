<?php
// A page that Twig compiles and renders for each request. Excimer's samples go to /tmp/excimer.txt.

$profiler = new ExcimerProfiler();
$profiler->setPeriod(0.001);
$profiler->setEventType(EXCIMER_REAL);
$profiler->start();

require 'Twig/autoload.php';

$row = '{% for n in 1..40 %}<li class="{{ cycle(["odd", "even"], n) }}">{{ query|title }} {{ (n * 1.5)|number_format(2) }}</li>{% endfor %}';
$twig = new Twig\Environment(new Twig\Loader\ArrayLoader(['page' => str_repeat($row, 40)]));
echo $twig->render('page', ['query' => $_GET['q']]);

$profiler->stop();
file_put_contents('/tmp/excimer.txt', $profiler->getLog()->formatCollapsed(), FILE_APPEND);
