# Writes designs.json: R's model matrices for a small frame. Run from this folder: Rscript designs.R
set.seed(1)
data <- expand.grid(a = c("low", "High", "mid"), b = c("x_1", "X2"), k = c(10, 2), copy = 1:3,
                    stringsAsFactors = FALSE)[1:3]
data$x <- round(runif(nrow(data), 1, 9), 1)
data$z <- round(rnorm(nrow(data)), 1)
data$flag <- runif(nrow(data)) > 0.5
data$`my var` <- round(runif(nrow(data)), 2)
data$ecog.ps <- sample(0:2, nrow(data), TRUE)
sides <- c(
  "a * b", "b * a + x", "x:a + z", "a + a:b", "a / x", "x + x:a", "(a + b + x)^2 - a:b", "a * b * x",
  "a:x + b:x", "x:z + z:a", "b + x %in% b", "factor(k) * z", "flag + log(x) + I(x^2)", "I(-x^2+2^-z)",
  "`my var` + ecog.ps", "I(a %in% c('low','mid')) + z", "I(x>5&!flag|z<0)", "x > 5", "z:x + x",
  "relevel(factor(a), ref='mid') + sqrt(x)", "factor(k, levels=c(10,2), labels=c('ten','two'))",
  "ifelse(z>0, x, 0) + pmin(x, 4) + log(x, base=2)", "I(ecog.ps %in% 1:2) + I(x/2*z)", "(a + b):x + 1"
)
framed <- transform(data, a = factor(a, c("High", "low", "mid")), b = factor(b, c("x_1", "X2")))
names(framed) <- names(data)
cases <- lapply(sides, function(side) {
  matrix <- model.matrix(as.formula(paste("~", side)), framed)[, -1, drop = FALSE]
  list(side = side, names = I(colnames(matrix)), columns = unname(t(matrix)))
})
jsonlite::write_json(list(data = as.list(data), cases = cases), "designs.json", auto_unbox = TRUE, digits = 12)
