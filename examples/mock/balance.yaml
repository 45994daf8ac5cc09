# A bank with one URL, XML in GBK, and the function's name in the body. A client's
# balance rises by 5,000 once 60 seconds have passed since its first query.
version: 1
rules:
  - name: query the balance
    request:
      method: POST
      path: /gateway
      xml: <request><function>查询余额</function><account>{{ account }}</account></request>
    state: {key: "balance {{ client }}", expire: 24h}
    response:
      xml: |
        <?xml version="1.0" encoding="GBK"?>
        <response>
          <result>成功</result>
          <account>{{ account }}</account>
          <balance>{{ 10000.00 + (state.age >= 60 ? 5000 : 0) }}</balance>
        </response>

  - name: query the customer
    request:
      method: POST
      path: /gateway
      xml: <request><function>查询客户</function></request>
    response:
      xml: |
        <?xml version="1.0" encoding="GBK"?>
        <response>
          <result>成功</result>
          <idCard>{{ idCard("CN") }}</idCard>
          <phone>{{ phone("CN") }}</phone>
          <score>{{ random(350, 950) }}</score>
          <date>{{ date() }}</date>
          <time>{{ unixMilli() }}</time>
        </response>
