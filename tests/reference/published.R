# What flexsurv prints for coef() and vcov(), and its predictions from 40,000 draws.
suppressMessages(library(flexsurv)); library(jsonlite); options(width=60)
bc$age <- 40 + (seq_len(nrow(bc)) * 7) %% 41
fits <- list(
 weibull=flexsurvreg(Surv(recyrs,censrec)~group+log(age),data=bc,dist="weibull"),
 weibullPH=flexsurvreg(Surv(recyrs,censrec)~group*age,data=bc,dist="weibullPH"),
 gompertz=flexsurvreg(Surv(recyrs,censrec)~group,data=bc,dist="gompertz"),
 gengamma=flexsurvreg(Surv(recyrs,censrec)~group+sigma(group),data=bc,dist="gengamma"),
 gamma=flexsurvreg(Surv(recyrs,censrec)~group,data=bc,dist="gamma",inits=c(1.5,0.2),fixedpars=1),
 spline_odds_2=flexsurvspline(Surv(recyrs,censrec)~group+gamma1(group),data=bc,k=2,scale="odds"))
set.seed(1); nd <- data.frame(group=c("Good","Poor"),age=c(50,70))
out <- lapply(fits,function(f){ s <- summary(f,newdata=nd,t=c(1,5,20),B=40000,tidy=TRUE)
 list(coef=paste(capture.output(print(coef(f))),collapse="\n"),vcov=paste(capture.output(print(vcov(f))),collapse="\n"),knots=if(is.null(f$knots)) NULL else unname(f$knots),estimate=s$est,lower=s$lcl,upper=s$ucl)})
writeLines(toJSON(out,digits=12,auto_unbox=TRUE,pretty=TRUE,null="null"),"published.json")
