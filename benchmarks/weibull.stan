// A right-censored Weibull regression, with flat priors on the log shape and on the coefficients of the log scale.
data {
  int<lower=1> events;
  int<lower=1> censored;
  int<lower=1> columns;
  vector<lower=0>[events] event_time;
  vector<lower=0>[censored] censored_time;
  matrix[events, columns] event_design;
  matrix[censored, columns] censored_design;
}
parameters {
  real log_shape;
  vector[columns] beta;
}
model {
  real shape = exp(log_shape);
  target += weibull_lpdf(event_time | shape, exp(event_design * beta));
  target += weibull_lccdf(censored_time | shape, exp(censored_design * beta));
}
